select * from feedgate.find_outbox_commits($1::text::pg_snapshot) where feedgate.check_server($2)
