-- Stores a key, and returns its row once any racing transaction has ended. An existing reply is kept,
-- unless its row has expired. $5 is true for a request that only publishes, and then this commit does not
-- wait for the disk. That is safe: the append's commit flushes the key too, and a lost reply can be rebuilt
-- from the log.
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
