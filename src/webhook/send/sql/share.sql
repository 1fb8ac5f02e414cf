-- How many webhooks each node should hold: those that live nodes hold plus the unheld ones, divided by the
-- number of live nodes. A node that is shutting down has a null `held`, and is not counted.
select ceil((coalesce(sum(held), 0) + (select count(*) from feedgate.webhook_cursors where lease_id is null))
            / greatest(count(held), 1)::numeric)::bigint
from feedgate.leases where renewed_at > now() - $1 * interval '1 second'
