-- Takes or renews the lease, unless another node has renewed it in the last $2 seconds.
insert into feedgate.outbox_lease as lease (node, renewed_at) values ($1, now())
on conflict (single) do update set node = excluded.node, renewed_at = excluded.renewed_at
where lease.node = $1 or abs(extract(epoch from now() - lease.renewed_at)) > $2
