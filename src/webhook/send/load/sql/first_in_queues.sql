-- The first $3 deliveries in each of the webhook's queues $2, other than those in $4.
select first.* from unnest($2::bigint[]) wanted, lateral (
  select id, event_id, event_type, attempt_count, excused_attempts, last_chance, queue_key, ping_envelope,
         next_attempt_at
  from feedgate.deliveries
  where webhook_id = $1 and queue_key = wanted and id <> all($4)
  order by id limit $3) first
order by id
