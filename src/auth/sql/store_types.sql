insert into feedgate.event_types (organization, name, category, scopes, description, example)
select $1, name, category, array(select json_array_elements_text(scopes::json)), description, example
from unnest($2::text[], $3::text[], $4::text[], $5::text[], $6::text[])
     given (name, category, scopes, description, example)
order by name
on conflict (organization, name) do update
set category = excluded.category, scopes = excluded.scopes,
    description = excluded.description, example = excluded.example
