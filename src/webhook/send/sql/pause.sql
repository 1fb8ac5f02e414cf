update feedgate.webhooks set active = false, paused_reason = $3, version = version + 1 where id = $1 and version = $2
