select * from feedgate.read_outbox_batch($1::text::pg_snapshot, $2, $3, $4, $5, $6)
where feedgate.check_server($7)
