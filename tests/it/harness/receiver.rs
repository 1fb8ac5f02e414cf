use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use aws_lc_rs::hmac;
use axum::body::Body;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use futures::StreamExt;
use parking_lot::Mutex;
use tokio::net::TcpListener;
use tokio::time::{Instant, sleep};
use tokio_util::task::AbortOnDropHandle;

#[derive(Clone)]
pub enum Answer {
    Status(u16),
    /// It closes the connection without an answer.
    Nothing,
    Header(u16, &'static str, String),
    Bytes(u16, Vec<u8>),
    /// 204, after this long.
    After(Duration),
    /// 200, and a body that goes on for a minute, with this long between chunks.
    Endless(Duration),
}

#[derive(Clone)]
pub struct Request {
    pub headers: HeaderMap,
    pub body: String,
    pub at: Instant,
}

type Script = Box<dyn Fn(&Request) -> Answer + Send>;

/// A webhook endpoint that answers by a script and remembers what it was sent.
pub struct Receiver {
    pub url: String,
    state: Arc<State>,
    _server: AbortOnDropHandle<()>,
}

struct State {
    script: Mutex<Script>,
    requests: Mutex<Vec<Request>>,
    in_flight: AtomicUsize,
    most_in_flight: AtomicUsize,
}

impl Request {
    pub fn header(&self, name: &str) -> &str {
        self.headers[name].to_str().unwrap()
    }

    /// By `X-Signature`.
    pub fn is_signed_with(&self, secret: &str) -> bool {
        let tag =
            hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()), self.body.as_bytes());
        self.header("x-signature") == format!("sha256={}", hex::encode(tag))
    }

    pub fn id(&self) -> String {
        self.header("idempotency-key").to_owned()
    }
}

impl Receiver {
    pub async fn answering(answer: Answer) -> Self {
        Self::scripted(move |_| answer.clone()).await
    }

    pub async fn scripted(script: impl Fn(&Request) -> Answer + Send + 'static) -> Self {
        let (script, requests) = (Mutex::new(Box::new(script) as Script), Mutex::default());
        let state =
            Arc::new(State { script, requests, in_flight: 0.into(), most_in_flight: 0.into() });
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (url, shared) =
            (format!("http://{}/hook", listener.local_addr().unwrap()), state.clone());
        let routes =
            axum::Router::new().fallback(move |headers, body| shared.clone().handle(headers, body));
        let server = tokio::spawn(async move { axum::serve(listener, routes).await.unwrap() });
        Self { url, state, _server: AbortOnDropHandle::new(server) }
    }

    /// It accepts this many requests in each second, and answers the rest with 429 and `Retry-After: 1`.
    pub fn limit_rate(&self, per_second: usize) {
        let accepted = Mutex::new(Vec::<Instant>::new());
        *self.state.script.lock() = Box::new(move |request| {
            let mut accepted = accepted.lock();
            accepted.retain(|at| request.at - *at < Duration::from_secs(1));
            if accepted.len() >= per_second {
                return Answer::Header(429, "retry-after", "1".into());
            }
            accepted.push(request.at);
            Answer::Status(204)
        });
    }

    pub fn answer(&self, answer: Answer) {
        *self.state.script.lock() = Box::new(move |_| answer.clone());
    }

    pub fn requests(&self) -> Vec<Request> {
        self.state.requests.lock().clone()
    }

    pub fn ids(&self) -> Vec<String> {
        self.state.requests.lock().iter().map(Request::id).collect()
    }

    /// All requests so far, once there are at least `count`.
    pub async fn wait_for(&self, count: usize) -> Vec<Request> {
        super::until(&format!("{count} requests arrive"), async || {
            self.state.requests.lock().len() >= count
        })
        .await;
        self.requests()
    }

    pub fn most_in_flight(&self) -> usize {
        self.state.most_in_flight.load(SeqCst)
    }
}

impl State {
    async fn handle(self: Arc<Self>, headers: HeaderMap, body: String) -> Response {
        /// Also counts out a request whose sender has died.
        struct InFlight<'a>(&'a AtomicUsize);
        impl Drop for InFlight<'_> {
            fn drop(&mut self) {
                self.0.fetch_sub(1, SeqCst);
            }
        }

        self.most_in_flight.fetch_max(self.in_flight.fetch_add(1, SeqCst) + 1, SeqCst);
        let _in_flight = InFlight(&self.in_flight);
        let request = Request { headers, body, at: Instant::now() };
        let answer = (self.script.lock())(&request);
        self.requests.lock().push(request);
        let status = |code| StatusCode::from_u16(code).unwrap();
        match answer {
            Answer::Status(code) => status(code).into_response(),
            // This ends the connection's task without the message that a panic prints.
            Answer::Nothing => std::panic::resume_unwind(Box::new(())),
            Answer::Header(code, name, value) => (status(code), [(name, value)]).into_response(),
            Answer::Bytes(code, bytes) => (status(code), bytes).into_response(),
            Answer::After(delay) => {
                sleep(delay).await;
                StatusCode::NO_CONTENT.into_response()
            }
            Answer::Endless(pause) => {
                let chunks = futures::stream::repeat(()).take_until(sleep(super::DEADLINE)).then(
                    move |()| async move {
                        sleep(pause).await;
                        Ok::<_, Infallible>("y".repeat(10_000))
                    },
                );
                Body::from_stream(chunks).into_response()
            }
        }
    }
}
