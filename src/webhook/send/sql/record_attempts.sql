select feedgate.record_attempts(
  $1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11::text[]::feedgate.delivery_status[], $12, $13, $14)
where feedgate.check_server($15)
