with rewritten as (update feedgate.events set route = $3 where id = $1)
delete from feedgate.recipients where event_id = $1 and feed = $2
