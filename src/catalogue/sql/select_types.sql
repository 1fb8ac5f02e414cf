select organization, json_build_object(
  'name', name, 'category', category, 'scopes', scopes, 'description', description,
  'example', example::json, 'guards_other_categories', guards_other_categories)
from feedgate.event_types
