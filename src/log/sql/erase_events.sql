-- Deletes the events $1, with their further recipients. The range $2 to $3 tells Postgres which partitions to
-- look in.
with recipients as (delete from feedgate.recipients where event_id = any($1))
delete from feedgate.events where id = any($1) and id between $2 and $3 returning id
