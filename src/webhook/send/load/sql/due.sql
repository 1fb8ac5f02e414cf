-- A webhook's next $4 attempts, other than those in $2. Pings and redeliveries are always included. Scheduled
-- retries ('failed') and first attempts of events are included only if $3 says that the webhook is active.
--
-- New pings come first. If the time $6 is given, those that are due by then follow in the order of their
-- events, chosen from the first $5 of each status. The rest come by their times.
select next.* from unnest(array['pending', case when $3 then 'failed' end]::feedgate.delivery_status[]) wanted,
lateral (
  select id, event_id, event_type, attempt_count, excused_attempts, last_chance, queue_key, ping_envelope,
         next_attempt_at
  from feedgate.deliveries
  where webhook_id = $1 and status = wanted and next_attempt_at is not null and id <> all($2)
    and ($3 or attempt_count > 0 or ping_envelope is not null)
  order by next_attempt_at, id limit $5) next
order by (ping_envelope is not null and attempt_count = 0) desc,
         case when next_attempt_at <= $6 then id end nulls last,
         next_attempt_at, id
limit $4
