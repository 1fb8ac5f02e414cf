-- Applies the retry schedule $4 to the next $3 unsettled deliveries of the webhook $1 after the id $2.
-- A retry that is not due yet gets the wait that the schedule gives it, counted from its last attempt. One
-- that the schedule no longer allows becomes a dead letter. Unless $5 says that the webhook keeps an order,
-- the deliveries leave the queues of their order keys.
--
-- It returns the last id that it looked at, and how many dead letters it made of events other than notices.
with locked as (
  -- Deleting the webhook and changing its deliveries in bulk take this lock first too.
  select from feedgate.webhooks where id = $1 for no key update
), batch as (
  select next.* from unnest(array['pending', 'failed']::feedgate.delivery_status[]) wanted, lateral (
    select id, attempt_count - excused_attempts as failures from feedgate.deliveries
    where webhook_id = $1 and status = wanted and status <> 'delivered' and id > $2 order by id limit $3) next
  where exists (select from locked)
  order by id limit $3
), planned as (
  select id, status = 'failed' and failures > cardinality($4::int[]) as is_dead,
         not $5 and queue_key <> 0 as leaves_queue,
         case when status = 'failed' and next_attempt_at > now() then
           to_timestamp(((attempts -> -1 ->> 'at')::bigint + (attempts -> -1 ->> 'duration_ms')::int) / 1000.0)
           + ($4::int[])[failures] * (1 + random() / 10) * interval '1 second'
         end as due_at
  from batch join feedgate.deliveries using (id)
), changed as (
  update feedgate.deliveries d
  set status = case when is_dead then 'exhausted' else d.status end,
      queue_key = case when is_dead or leaves_queue then null else d.queue_key end,
      next_attempt_at = case when is_dead then null else coalesce(due_at, d.next_attempt_at, now()) end
  from planned
  where d.id = planned.id and d.status in ('pending', 'failed') and (is_dead or leaves_queue or due_at is not null)
  returning is_dead and not starts_with(d.event_type, 'feedgate.') as is_counted
)
select (select id from batch order by id desc limit 1), (select count(*) from changed where is_counted)
