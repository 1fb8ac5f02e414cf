-- Stores each position's quiet span. One that was found under another filter digest is left out.
--
-- A span that starts inside the stored one extends it. Any other replaces it, unless the consumer's cursor
-- lies in the stored span and has not reached the new one.
update feedgate.positions p
set quiet_after = case when saved.quiet_after between p.quiet_after and p.quiet_to
                       then p.quiet_after else saved.quiet_after end,
    quiet_to = case when saved.quiet_after between p.quiet_after and p.quiet_to
                    then greatest(p.quiet_to, saved.quiet_to) else saved.quiet_to end,
    used_at = now()
from unnest($1::uuid[], $2::uuid[], $3::uuid[], $4::uuid[]) saved (key, filter_digest, quiet_after, quiet_to)
where p.key = any($1) and p.key = saved.key and p.filter_digest = saved.filter_digest
  and (p.cursor >= p.quiet_after and p.cursor < p.quiet_to and p.quiet_to < saved.quiet_after) is not true
