-- Puts notices into the outbox in the order given, if the lease $1 still holds their webhooks.
insert into feedgate.outbox (organization, input)
select w.organization, notice.input
from unnest($2::uuid[], $3::text[]) with ordinality notice (webhook_id, input, place)
join feedgate.webhooks w on w.id = notice.webhook_id
join feedgate.webhook_cursors c on c.webhook_id = w.id and c.lease_id = $1
order by notice.place
