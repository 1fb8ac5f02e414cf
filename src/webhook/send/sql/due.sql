-- A webhook's next attempts. Pings and redeliveries ('pending') are always included. Scheduled retries
-- ('failed') are included only if $3 says that the webhook is active.
select next.* from unnest(array['pending', case when $3 then 'failed' end]::feedgate.delivery_status[]) wanted,
lateral (
  select id, event_id, attempt_count, last_chance, ping_envelope, next_attempt_at
  from feedgate.deliveries
  where webhook_id = $1 and status = wanted and next_attempt_at is not null and id <> all($2)
  order by next_attempt_at, id limit $4) next
order by next_attempt_at, id limit $4
