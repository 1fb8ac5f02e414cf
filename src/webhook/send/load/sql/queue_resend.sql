-- Queues a page of events for the webhook $1, if its resend $2 still starts after $3. The resend moves on to
-- $4, or ends if that is null. A delivery that is not settled will be attempted anyway, and is left as it is.
-- The others start their retry policy anew.
with locked as (
  select from feedgate.webhooks where id = $1 for no key update
), moved as (
  update feedgate.resends set after = $4
  where exists (select from locked) and id = $2 and after = $3 and $4::uuid is not null returning id
), ended as (
  delete from feedgate.resends where exists (select from locked) and id = $2 and after = $3 and $4::uuid is null returning id
)
insert into feedgate.deliveries as d (id, webhook_id, event_id, event_type, status, attempt_count, attempts, queue_key)
select page.id, $1, page.event_id, page.event_type, 'pending', 0, '[]', 0
from unnest($5::uuid[], $6::uuid[], $7::text[]) page (id, event_id, event_type)
where exists (select from moved) or exists (select from ended)
on conflict (id) do update
set status = 'pending', queue_key = 0, excused_attempts = d.attempt_count, last_chance = false
where d.status not in ('pending', 'failed')
