-- Takes or renews the lease, unless another node has renewed it in the last $2 seconds. Returns no row then,
-- and otherwise whether the lease was this node's already.
insert into feedgate.outbox_lease as lease (node, renewed_at) values ($1, clock_timestamp())
on conflict (single) do update set node = excluded.node, renewed_at = clock_timestamp()
where lease.node = $1 or abs(extract(epoch from clock_timestamp() - lease.renewed_at)) > $2
returning exists (select from feedgate.outbox_lease earlier where earlier.node = $1)
