-- A page of a client's deliveries. The inner query takes up to $8 ids from each webhook, and the outer one
-- keeps the first $8 of them all. The order is oldest first if $7, and otherwise newest first.
select id, webhook_id, event_id, event_type, status::text, attempt_count, next_attempt_at, queue_key, attempts
from (
  select nearest.id
  from feedgate.webhooks w, lateral (
    select d.id from feedgate.deliveries d
    where d.webhook_id = w.id and d.id > $5 and d.id < $6
      and ($3::uuid is null or d.event_id = $3)
      and ($4::text is null or d.status = $4::feedgate.delivery_status)
    order by case when $7 then d.id end, case when not $7 then d.id end desc
    limit $8) nearest
  where w.client_id = $1 and ($2::uuid is null or w.id = $2)
  order by case when $7 then nearest.id end, case when not $7 then nearest.id end desc
  limit $8
) page join feedgate.deliveries d using (id)
order by case when $7 then d.id end, case when not $7 then d.id end desc
