// A shared object that takes static TLS. Copies of it are loaded until none is left.

[[gnu::tls_model("initial-exec")]] __thread char hogged[64];

extern "C" char* hogged_tls() { return hogged; }
