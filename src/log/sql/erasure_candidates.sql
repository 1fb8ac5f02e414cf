select id, route from feedgate.events
where organization_feed = $1
  and ($2::bigint is null or user_feed = $2)
  and ($3::bigint is null or group_feed = $3)
  and ($4::uuid[] is null or id = any($4))
