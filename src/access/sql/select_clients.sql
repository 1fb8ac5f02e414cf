select id, organization, name, secret_hash, scopes, groups, devices, envelope::text, suspended, rate_limit
from feedgate.clients
