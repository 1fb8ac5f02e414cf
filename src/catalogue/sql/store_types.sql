insert into feedgate.event_types
  (organization, name, category, scopes, description, example, guards_other_categories, schema)
select $1, name, category, array(select json_array_elements_text(scopes::json)), description, example, guards, schema
from unnest($2::text[], $3::text[], $4::text[], $5::text[], $6::text[], $7::boolean[], $8::text[])
     given (name, category, scopes, description, example, guards, schema)
order by name
on conflict (organization, name) do update
set category = excluded.category, scopes = excluded.scopes, description = excluded.description,
    example = excluded.example, guards_other_categories = excluded.guards_other_categories, schema = excluded.schema
