select o.id, o.issuer, (
  select coalesce(json_agg(json_build_object(
    'name', t.name, 'category', t.category, 'scopes', t.scopes,
    'description', t.description, 'example', t.example::json,
    'guards_other_categories', t.guards_other_categories)), '[]')
  from feedgate.event_types t where t.organization = o.id)
from feedgate.organizations o
where $1::text[] is null or o.id = any($1)
