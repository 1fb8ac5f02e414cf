select feedgate.record_progress(
  $1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12::text[]::feedgate.delivery_status[], $13, $14, $15, $16, $17, $18)
where feedgate.check_server($19)
