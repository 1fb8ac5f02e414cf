update feedgate.positions
set is_closed = true, used_at = now(), check_at = now() + feedgate.position_lifetime(named, true)
where key = any($1)
