//! A database URL gets the protection that it asks for, or no connection.

use std::path::Path;

use tokio::process::Command;

use crate::harness::*;

/// Makes `{name}.crt` and `{name}.key`. Without an issuer it is an authority's; with one, `localhost`'s.
async fn make_certificate(directory: &Path, name: &str, issuer: Option<&str>) {
    let mut arguments = format!(
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 -subj /CN={name} -keyout {name}.key -out {name}.crt"
    );
    if let Some(issuer) = issuer {
        arguments += &format!(
            " -CA {issuer}.crt -CAkey {issuer}.key -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE"
        );
    }
    succeed(Command::new("openssl").args(arguments.split(' ')).current_dir(directory)).await;
}

#[tokio::test]
async fn a_server_without_tls_is_refused_by_every_url_that_asks_for_it() {
    let site = Site::new().await;
    for (query, cause) in [
        ("ssl=true", "TLS"),
        ("sslmode=require", "TLS"),
        ("sslrootcert=system", "TLS"),
        ("sslmod=require", "`sslmod` is not supported"),
        ("channel_binding=require", "channel_binding"),
    ] {
        let url = format!("{}?{query}", site.database_url);
        let complaint = site.complaint(&["status", "--database-url", &url]).await;
        assert!(
            complaint.contains(cause) && !complaint.contains("test-password"),
            "{query}: {complaint}"
        );
    }
}

#[tokio::test]
async fn a_certificate_is_verified_as_libpq_would() {
    let files = tempfile::tempdir().unwrap();
    for (name, issuer) in [("ours", None), ("theirs", None), ("server", Some("ours"))] {
        make_certificate(files.path(), name, issuer).await;
    }
    let mut server = Server::start(&[]).await;
    let site = Site::on(&server.url()).await;
    server.crash().await;
    server.install(&files.path().join("server.crt"));
    server.install(&files.path().join("server.key"));
    server.configure(&["ssl = on"]);
    server.launch().await;

    // The system's authorities are given as a file, so that a test can be among them.
    for (host, query, system_roots, connects) in [
        ("127.0.0.1", "sslmode=require", "theirs.crt", true),
        ("127.0.0.1", "sslmode=require&sslrootcert=ours.crt", "theirs.crt", true),
        ("127.0.0.1", "sslmode=require&sslrootcert=theirs.crt", "ours.crt", false),
        ("127.0.0.1", "sslrootcert=theirs.crt", "ours.crt", false),
        ("127.0.0.1", "sslmode=verify-full&sslrootcert=ours.crt", "theirs.crt", false),
        ("localhost", "sslmode=verify-full&sslrootcert=ours.crt", "theirs.crt", true),
        ("localhost", "sslrootcert=system", "ours.crt", true),
        ("localhost", "sslrootcert=system", "theirs.crt", false),
        ("127.0.0.1", "sslrootcert=system", "ours.crt", false),
    ] {
        let url = format!("{}?{query}", site.database_url.replace("127.0.0.1", host));
        let mut command = site.command();
        command.args(["status", "--database-url", &url]).current_dir(files.path());
        let output = command
            .env("SSL_CERT_FILE", system_roots)
            .env_remove("SSL_CERT_DIR")
            .output()
            .await
            .unwrap();
        let complaint = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.success(), connects, "{host} {query}: {complaint}");
        assert!(connects || complaint.contains("certificate"), "{host} {query}: {complaint}");
    }
}
