-- A page of a user's feed and their groups' feeds together, oldest first. The first key in $1 is the user's.
-- read_log.sql explains the parameters.
select id, substr(route, 1, 1600) as route, case when octet_length(envelope) <= $5 then envelope end as envelope
from (
  select found.* from (
    select id from (
      select id from feedgate.events
      where user_feed = any(array[($1::bigint[])[1]]) and id > $2 and id < $3
      order by user_feed, id limit $4) of_user
    union
    select id from unnest(($1::bigint[])[2:]) feed, lateral (
      select id from feedgate.events
      where group_feed = any(array[feed]) and id > $2 and id < $3
      order by group_feed, id limit $4) of_group
    order by id limit $4
  ) chosen, lateral (select id, route, envelope from feedgate.events where id = chosen.id offset 0) found
) page
