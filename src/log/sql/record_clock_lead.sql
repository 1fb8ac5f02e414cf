update feedgate.server
set clock_lead_ms = greatest((select last_value >> 12 from feedgate.last_tick),
                             ceil(extract(epoch from now()) * 1000)::bigint) - $2
where feedgate.check_server($1)
