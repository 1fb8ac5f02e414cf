-- The oldest event that waits for its first attempt behind another with the same order key.
select event_id from feedgate.deliveries
where webhook_id = $1 and status = 'pending' and attempt_count = 0 and queue_key <> 0
order by id limit 1
