-- An even share of the webhooks that live nodes hold and those that no one does.
select ceil((coalesce(sum(held), 0) + (select count(*) from feedgate.webhook_cursors where lease_id is null))
            / greatest(count(held), 1)::numeric)::bigint
from feedgate.leases where renewed_at > now() - $1 * interval '1 second'
