-- Returns the key's row as it stands once any racing transaction has ended. The first reply stays, and a
-- row that has expired is replaced. With $5 the commit is not flushed: the append's flush covers the claim,
-- and a reply that is lost is made again from the log.
insert into feedgate.idempotent_requests as r (key, fingerprint, status, reply)
select $1, $2, $3, $4
from (select case when $5 then set_config('synchronous_commit', 'off', true) end offset 0) once
on conflict (key) do update
set (fingerprint, status, reply, created_at) = (
  select case when expired then $2 else r.fingerprint end,
         case when expired then $3 else coalesce(r.status, $3) end,
         case when expired then $4 else coalesce(r.reply, $4) end,
         case when expired then now() else r.created_at end
  from (select r.created_at < now() - interval '24 hours' as expired) age)
returning fingerprint, status, reply
