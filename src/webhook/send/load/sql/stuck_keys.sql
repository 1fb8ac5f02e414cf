-- Each order key that has unsettled deliveries, and whether the first of them can be sent without waiting for
-- a retry. It takes one index lookup for each key, however long the queues are.
with recursive firsts as (
  (select queue_key, next_attempt_at from feedgate.deliveries
   where webhook_id = $1 and queue_key is not null order by queue_key, id limit 1)
  union all
  select next.* from firsts, lateral (
    select queue_key, next_attempt_at from feedgate.deliveries
    where webhook_id = $1 and queue_key > firsts.queue_key order by queue_key, id limit 1) next
)
select queue_key, next_attempt_at is null from firsts where queue_key <> 0
