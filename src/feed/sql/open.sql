-- Fetches each position. One that does not exist is stored if `may_create` is set, and is otherwise left out.
--
-- In 0.1.0 (format 1) a consumer had one row for each of its filters. The consumer's present row takes the
-- earlier of its own cursor and that row's. The old row is then marked as closed, so that this happens once.
-- It is not deleted, because a 0.1.0 node may still need it during an upgrade.
with given as (
  select * from unnest($1::uuid[], $2::uuid[], $3::boolean[], $4::text[], $5::uuid[], $6::jsonb[], $7::boolean[],
                       $8::text[], $9::uuid[], $10::uuid[])
    given (key, cursor, named, organization, subject, consumer, may_create, filter, filter_digest, format_1_key)
), format_1 as (
  update feedgate.positions set is_closed = true
  where key = any(array_remove($10, null)) and not is_closed
  returning key as format_1_key, cursor
), taken_over as (
  select given.key, format_1.cursor from given join format_1 using (format_1_key)
)
insert into feedgate.positions as p (key, cursor, named, organization, subject, consumer, filter, filter_digest, check_at)
select key, coalesce(taken_over.cursor, given.cursor), named, organization, subject, consumer, filter, filter_digest,
       now() + feedgate.position_lifetime(named, false)
from given left join taken_over using (key)
where may_create or taken_over.cursor is not null
   or exists (select from feedgate.positions stored where stored.key = given.key offset 0)
order by key
on conflict (key) do update
set used_at = now(), is_closed = false,
    cursor = least(p.cursor, (select cursor from taken_over where taken_over.key = p.key)),
    organization = coalesce(excluded.organization, p.organization),
    subject = coalesce(excluded.subject, p.subject),
    consumer = coalesce(excluded.consumer, p.consumer),
    filter = coalesce(excluded.filter, p.filter),
    filter_digest = coalesce(excluded.filter_digest, p.filter_digest),
    quiet_after = case when excluded.filter_digest <> p.filter_digest then null else p.quiet_after end
returning key, feedgate.resume_cursor(cursor, quiet_after, quiet_to)
