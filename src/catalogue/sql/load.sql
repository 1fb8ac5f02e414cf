-- The event types of the organization $1, or of all if that is null.
--
-- A row's revision is the transaction that last wrote it. A row whose revision is in $2 comes without its
-- entry, because the caller already has that.
select organization, name, xmin::text::bigint as revision,
       case when xmin::text::bigint <> all($2::bigint[]) then json_build_object(
         'name', name, 'category', category, 'scopes', scopes, 'description', description,
         'example', example::json, 'guards_other_categories', guards_other_categories) end as entry
from feedgate.event_types
where $1::text is null or organization = $1
