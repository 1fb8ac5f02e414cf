-- Fetches each position, or stores it. A new named position is left out if its caller would then have more
-- than `max_named`. Only callers with such a position are counted.
with wanted as (
  select * from unnest($1::uuid[], $2::uuid[], $3::boolean[], $4::text[], $5::uuid[], $6::jsonb[], $7::bigint[])
    given (key, cursor, named, organization, subject, consumer, max_named)
), new_named as (
  select key, organization, subject, max_named, row_number() over (partition by subject) as number
  from wanted w
  where named and subject is not null and not exists (select from feedgate.positions p where p.key = w.key offset 0)
), counts as materialized (
  select subject, (select count(*) from feedgate.positions p
                   where p.organization = c.organization and p.subject = c.subject and p.named) as stored
  from (select distinct organization, subject from new_named) c
)
insert into feedgate.positions as p (key, cursor, named, organization, subject, consumer, check_at)
select key, cursor, named, organization, subject, consumer, now() + feedgate.position_lifetime(named, false)
from wanted
where key not in (select key from new_named join counts using (subject) where stored + number > max_named)
on conflict (key) do update
set used_at = now(), is_closed = false, organization = coalesce(excluded.organization, p.organization),
    subject = coalesce(excluded.subject, p.subject), consumer = coalesce(excluded.consumer, p.consumer)
returning key, cursor
