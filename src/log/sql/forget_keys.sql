with forgotten as (
  delete from feedgate.event_keys
  where key = any(array(
    select key from feedgate.event_keys where event_id >= $1 and event_id < $2 order by event_id limit $3))
  returning event_id
)
select count(*), (select event_id from forgotten order by event_id desc limit 1) from forgotten
