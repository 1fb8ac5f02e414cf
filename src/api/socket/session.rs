//! The protocol as a state machine, with no I/O: which message may come when.

use super::message::{Close, Dialect, Incoming};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Phase {
    AwaitingInit,
    Authenticating,
    Ready,
}

pub struct Session {
    pub dialect: Dialect,
    phase: Phase,
}

impl Session {
    pub fn new(dialect: Dialect) -> Self {
        Self { dialect, phase: Phase::AwaitingInit }
    }

    pub fn awaits_init(&self) -> bool {
        self.phase == Phase::AwaitingInit
    }

    /// The token was good.
    pub fn acknowledge(&mut self) {
        self.phase = Phase::Ready;
    }

    /// The message to act on, or how to close for it.
    pub fn receive<'a>(
        &mut self,
        text: &'a str,
        is_running: impl Fn(&str) -> bool,
    ) -> Result<Incoming<'a>, Close> {
        let message = self.dialect.parse(text)?;
        match &message {
            Incoming::Init { .. } if self.awaits_init() => self.phase = Phase::Authenticating,
            Incoming::Init { .. } => {
                return Err(Close::new(4429, "Too many initialisation requests"));
            }
            Incoming::Start { .. } if self.phase != Phase::Ready => {
                return Err(Close::new(4401, "Unauthorized"));
            }
            // The legacy protocol has the new operation replace the old one.
            Incoming::Start { id, .. } if self.dialect == Dialect::Current && is_running(id) => {
                return Err(Close::new(4409, format!("Subscriber for {id} already exists")));
            }
            Incoming::Terminate => return Err(Close::new(1000, "")),
            _ => {}
        }
        Ok(message)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MESSAGES: [&str; 12] = [
        r#"{"type":"connection_init"}"#,
        r#"{"type":"connection_init","payload":{"headers":{"AUTHORIZATION":"Bearer t"}}}"#,
        r#"{"type":"subscribe","id":"a","payload":{}}"#,
        r#"{"type":"subscribe","id":"b","payload":{}}"#,
        r#"{"type":"start","id":"a","payload":{}}"#,
        r#"{"type":"complete","id":"a"}"#,
        r#"{"type":"stop","id":"a"}"#,
        r#"{"type":"ping"}"#,
        r#"{"type":"pong","payload":{}}"#,
        r#"{"type":"subscribe","id":"","payload":{}}"#,
        r#"["ping",null,null]"#,
        "{",
    ];

    #[test]
    fn no_order_of_messages_starts_an_operation_early_or_twice() {
        let (mut rng, mut started) = (fastrand::Rng::with_seed(5), 0);
        for _ in 0..20_000 {
            let dialect = rng.choice([Dialect::Current, Dialect::Legacy]).unwrap();
            let (mut session, mut running, mut inits, mut is_acked) =
                (Session::new(dialect), Vec::new(), 0, false);
            for _ in 0..12 {
                match session
                    .receive(rng.choice(MESSAGES).unwrap(), |id| running.contains(&id.to_owned()))
                {
                    Ok(Incoming::Init { .. }) => inits += 1,
                    Ok(Incoming::Start { id, .. }) => {
                        assert!(is_acked && (dialect == Dialect::Legacy || !running.contains(&id)));
                        running.push(id);
                        started += 1;
                    }
                    Ok(Incoming::Stop { id }) => running.retain(|other| *other != id),
                    Ok(_) => assert_eq!(dialect, Dialect::Current),
                    Err(close) => {
                        assert!([4400, 4401, 4409, 4429].contains(&close.code));
                        break;
                    }
                }
                assert!(inits <= 1);
                if inits == 1 && rng.bool() {
                    session.acknowledge();
                    is_acked = true;
                }
            }
        }
        assert!(started > 100);
    }
}
