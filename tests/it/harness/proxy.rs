use std::net::SocketAddr;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpStream};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::{Site, port_of, with_port};

/// Stands before Postgres, to break connections or to lead them elsewhere.
pub struct Proxy {
    pub port: u16,
    route: Arc<Mutex<Route>>,
    _server: AbortOnDropHandle<()>,
}

#[derive(Clone, Default)]
struct Route {
    /// Where new connections go. With `None` they are closed.
    target: Option<u16>,
    /// These two end the connections that are open now.
    cut: CancellationToken,
    silenced: CancellationToken,
}

impl Proxy {
    pub async fn before(site: &Site) -> Self {
        Self::to(port_of(&site.database_url)).await
    }

    pub async fn to(target: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        let route = Arc::new(Mutex::new(Route { target: Some(target), ..Route::default() }));
        let current = route.clone();
        let server = tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(relay(client, current.lock().clone()));
            }
        });
        Self { port, route, _server: AbortOnDropHandle::new(server) }
    }

    /// The site's database, by way of this proxy.
    pub fn url(&self, site: &Site) -> String {
        with_port(&site.database_url, self.port)
    }

    /// Closes every open connection.
    pub fn cut(&self) {
        let mut route = self.route.lock();
        std::mem::take(&mut route.cut).cancel();
    }

    /// Every open connection stops passing bytes, and the node is not told.
    pub fn silence(&self) {
        std::mem::take(&mut self.route.lock().silenced).cancel();
    }

    /// Sends new connections to another port, as a change of DNS would. Open ones stay.
    pub fn redirect(&self, target: u16) {
        self.route.lock().target = Some(target);
    }

    /// Closes every open connection, and each new one until the next [`redirect`](Self::redirect).
    pub fn block(&self) {
        self.route.lock().target = None;
        self.cut();
    }
}

async fn relay(mut client: TcpStream, route: Route) {
    let Some(port) = route.target else { return };
    let Ok(mut server) = TcpStream::connect(SocketAddr::from(([127, 0, 0, 1], port))).await else {
        return;
    };
    let _ = client.set_nodelay(true).and(server.set_nodelay(true));
    tokio::select! {
        _ = tokio::io::copy_bidirectional(&mut client, &mut server) => {}
        () = route.cut.cancelled() => {}
        () = route.silenced.cancelled() => {
            drop(server);
            route.cut.cancelled().await;
        }
    }
}
