// Libraries whose code has rules: wherever libgcc is right, so is `exact`.

#include <openssl/bn.h>
#include <openssl/evp.h>
#include <sqlite3.h>

#include <cstdio>

#include "tests/real_code/true_stack.h"
#include "tests/support/scenario.h"

namespace sigwalk::test {
namespace {

// The first run, which is not watched, leaves out the set-up. Rules may be wrong themselves, so
// a trace may be proven and wrong, but only where libgcc's is wrong too.
Score expect_as_good_as_libgcc(const char* name, Callback work, long stride = 1) {
  work();
  const Score score = score_each_instruction(name, work, stride);
  CHECK_THAT(score.right_for_libgcc, >, 1000);
  CHECK_THAT(score.right_for_libgcc_alone, ==, 0);
  return score;
}

unsigned char text[1024];
unsigned char output[4096];

SCENARIO_ONCE(openssl_hashes) {
  for (const char* name : {"SHA1", "SHA256", "SHA512"}) {
    const EVP_MD* const hash = EVP_MD_fetch(nullptr, name, nullptr);
    expect_as_good_as_libgcc(
        name, [&] { CHECK(EVP_Digest(text, sizeof text, output, nullptr, hash, nullptr)); });
  }
}

SCENARIO_ONCE(openssl_ciphers) {
  for (const char* name : {"AES-128-GCM", "AES-256-CBC", "ChaCha20-Poly1305"}) {
    const EVP_CIPHER* const cipher = EVP_CIPHER_fetch(nullptr, name, nullptr);
    EVP_CIPHER_CTX* const context = EVP_CIPHER_CTX_new();
    for (const int encrypts : {0, 1}) {
      expect_as_good_as_libgcc(name, [&] {
        int size = 0;
        CHECK(EVP_CipherInit(context, cipher, text, text, encrypts));
        CHECK(EVP_CipherUpdate(context, output, &size, text, sizeof text));
      });
    }
  }
}

SCENARIO_ONCE(openssl_big_numbers) {
  BN_CTX* const context = BN_CTX_new();
  BIGNUM* const result = BN_new();
  BIGNUM* const small = BN_new();
  CHECK(BN_set_word(small, 5));
  for (const BIGNUM* modulus : {BN_get0_nist_prime_384(), BN_get0_nist_prime_256(),
                                static_cast<const BIGNUM*>(BN_get_rfc2409_prime_1024(nullptr))}) {
    expect_as_good_as_libgcc(
        "powers", [&] { CHECK(BN_mod_exp_mont(result, small, small, modulus, context, nullptr)); });
  }
}

SCENARIO_ONCE(sqlite) {
  sqlite3* database = nullptr;
  CHECK(sqlite3_open(":memory:", &database) == SQLITE_OK);
  const auto query = [&] {
    constexpr char kQuery[] =
        "select upper(printf('%9s', column2)), sum(column1) from"
        " (values (1, 'one'), (2.5, 'two')) group by 1";
    CHECK(sqlite3_exec(database, kQuery, nullptr, nullptr, nullptr) == SQLITE_OK);
  };
  const Score score = expect_as_good_as_libgcc("SQLite", query);
  CHECK(score.right == score.all && score.proven == score.all);
}

[[gnu::noinline]] void throw_under(int frames) {
  if (frames == 0) throw frames;
  throw_under(frames - 1);
  no_tail_call();
}

// The true stack knows nothing of a throw, so this is for the comparison with a TraceCache.
SCENARIO_ONCE(exceptions) {
  const auto throw_and_catch = [] {
    try {
      throw_under(3);
    } catch (int) {
      std::snprintf(reinterpret_cast<char*>(output), sizeof output, "%f", 1.5);
    }
  };
  throw_and_catch();
  CHECK_THAT(score_each_instruction("exceptions", throw_and_catch).all, >, 1000);
}

}  // namespace
}  // namespace sigwalk::test
