use std::net::SocketAddr;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpStream};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use url::Url;

use super::Site;

/// Stands between a node and Postgres, to break their connections.
pub struct Proxy {
    pub database_url: String,
    fate: Arc<Mutex<Fate>>,
    _server: AbortOnDropHandle<()>,
}

/// What becomes of the connections that are open now.
#[derive(Clone, Default)]
struct Fate {
    cut: CancellationToken,
    silenced: CancellationToken,
}

impl Proxy {
    pub async fn before(site: &Site) -> Self {
        let mut url = Url::parse(&site.database_url).unwrap();
        let target = SocketAddr::from(([127, 0, 0, 1], url.port().unwrap()));
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        url.set_port(Some(listener.local_addr().unwrap().port())).unwrap();
        let fate = Arc::new(Mutex::new(Fate::default()));
        let current = fate.clone();
        let server = tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(relay(client, target, current.lock().clone()));
            }
        });
        Self { database_url: url.into(), fate, _server: AbortOnDropHandle::new(server) }
    }

    /// Closes every open connection.
    pub fn cut(&self) {
        std::mem::take(&mut *self.fate.lock()).cut.cancel();
    }

    /// Every open connection stops passing bytes, and the node is not told.
    pub fn silence(&self) {
        std::mem::take(&mut self.fate.lock().silenced).cancel();
    }
}

async fn relay(mut client: TcpStream, target: SocketAddr, fate: Fate) {
    let Ok(mut server) = TcpStream::connect(target).await else { return };
    let _ = client.set_nodelay(true).and(server.set_nodelay(true));
    tokio::select! {
        _ = tokio::io::copy_bidirectional(&mut client, &mut server) => {}
        () = fate.cut.cancelled() => {}
        () = fate.silenced.cancelled() => {
            drop(server);
            fate.cut.cancelled().await;
        }
    }
}
