-- This never inserts, so a late save cannot bring back a position that was deleted on unsubscribing.
update feedgate.positions p set cursor = greatest(p.cursor, saved.cursor), used_at = now(), is_closed = false
from unnest($1::uuid[], $2::uuid[]) saved (key, cursor)
where p.key = saved.key
