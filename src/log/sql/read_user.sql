-- A page of a user's feed, oldest first. read_log.sql explains the parameters.
select id, substr(route, 1, 1600) as route, case when octet_length(envelope) <= $5 then envelope end as envelope
from (
  select id, route, envelope from feedgate.events
  where user_feed = any(array[($1::bigint[])[1]]) and id > $2 and id < $3
  order by user_feed, id limit $4
) page
