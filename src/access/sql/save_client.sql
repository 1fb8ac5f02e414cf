insert into feedgate.clients
  (id, organization, name, secret_hash, scopes, groups, devices, envelope, suspended, rate_limit)
values ($1, $2, $3, $4, $5, $6, $7, $8::feedgate.envelope_format, $9, $10)
on conflict (id) do update
set name = $3, secret_hash = $4, scopes = $5, groups = $6, devices = $7, suspended = $9, rate_limit = $10
