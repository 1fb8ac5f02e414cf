-- A span that was found under another filter than the stored one is left out.
update feedgate.positions p
set quiet_after = saved.quiet_after, quiet_to = saved.quiet_to, used_at = now()
from unnest($1::uuid[], $2::uuid[], $3::uuid[], $4::uuid[]) saved (key, filter_digest, quiet_after, quiet_to)
where p.key = any($1) and p.key = saved.key and p.filter_digest = saved.filter_digest
