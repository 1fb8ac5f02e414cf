-- Fetches each position. One that does not exist is stored if `may_create` is set, and is otherwise left out.
insert into feedgate.positions as p (key, cursor, named, organization, subject, consumer, check_at)
select key, cursor, named, organization, subject, consumer, now() + feedgate.position_lifetime(named, false)
from unnest($1::uuid[], $2::uuid[], $3::boolean[], $4::text[], $5::uuid[], $6::jsonb[], $7::boolean[])
  given (key, cursor, named, organization, subject, consumer, may_create)
where may_create or exists (select from feedgate.positions stored where stored.key = given.key offset 0)
on conflict (key) do update
set used_at = now(), is_closed = false, organization = coalesce(excluded.organization, p.organization),
    subject = coalesce(excluded.subject, p.subject), consumer = coalesce(excluded.consumer, p.consumer)
returning key, cursor
