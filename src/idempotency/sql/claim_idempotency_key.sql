-- Returns the key's row as it stands once any racing request has ended. It has no reply if the key is
-- new or has expired.
insert into feedgate.idempotent_requests as r (key, fingerprint) values ($1, $2)
on conflict (key) do update
set (fingerprint, status, reply, created_at) = (
  select case when expired then $2 else r.fingerprint end, case when not expired then r.status end,
         case when not expired then r.reply end, case when expired then now() else r.created_at end
  from (select r.created_at < now() - interval '24 hours' as expired) age)
returning fingerprint, status, reply
