select organization, name, category, scopes, description, example, schema, guards_other_categories
from feedgate.event_types
