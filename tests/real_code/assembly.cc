// Libraries whose assembly has no FDE: the callers are guessed, and never said to be proven.

#include <cblas.h>
#include <gmp.h>

#include <cstdint>  // x264.h needs it first.
#include <vector>
extern "C" {
#include <x264.h>
}

#include "tests/real_code/true_stack.h"
#include "tests/support/random.h"
#include "tests/support/scenario.h"

namespace sigwalk::test {
namespace {

void expect_good_guesses(const char* name, Callback work, long stride) {
  work();
  const Score score = score_each_instruction(name, work, stride);
  if (score.without_fde < 200) skip("on this processor the library uses little code without rules");
  CHECK_THAT(score.proven_but_wrong, ==, 0);
  CHECK_THAT(score.proven, <=, score.all - score.without_fde / 2);  // The rest may be stubs.
  CHECK_THAT(score.reaching_main * 100, >=, score.without_fde * 90);
  CHECK_THAT(score.guessed_right * 100, >=, score.without_fde * 90);
}

SCENARIO_ONCE(gmp) {
  mpz_t a;
  mpz_t b;
  mpz_t c;
  mpz_inits(a, b, c, nullptr);
  const auto work = [&] {
    mpz_fac_ui(a, 300);
    mpz_ui_pow_ui(b, 7, 400);
    mpz_mul(c, a, b);
    mpz_add_ui(b, b, 2);
    mpz_tdiv_r(c, c, b);
    mpz_gcd(c, c, b);
    mpz_sqrt(c, a);
    char digits[2000];
    mpz_get_str(digits, 10, c);
  };
  expect_good_guesses("GMP", work, 5);
}

SCENARIO_ONCE(openblas) {
  constexpr int kSize = 32;
  const std::vector<double> in(std::size_t{kSize} * kSize, 1.5);
  std::vector<double> out(in.size());
  const auto work = [&] {
    cblas_dgemm(CblasColMajor, CblasNoTrans, CblasTrans, kSize, kSize, kSize, 1, in.data(), kSize,
                in.data(), kSize, 0, out.data(), kSize);
    cblas_zgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, kSize / 2, kSize / 2, kSize / 2,
                in.data(), in.data(), kSize / 2, in.data(), kSize / 2, in.data(), out.data(),
                kSize / 2);
    cblas_dtrmm(CblasColMajor, CblasLeft, CblasUpper, CblasNoTrans, CblasUnit, kSize, kSize, 1,
                in.data(), kSize, out.data(), kSize);
    CHECK(cblas_dnrm2(kSize * kSize, in.data(), 1) > 0);
  };
  expect_good_guesses("OpenBLAS", work, 5);
}

SCENARIO_ONCE(x264) {
  constexpr int kSide = 16;
  x264_param_t settings;
  CHECK(x264_param_default_preset(&settings, "medium", "zerolatency") == 0);
  settings.i_width = settings.i_height = kSide;
  settings.i_threads = 1;
  settings.i_log_level = X264_LOG_NONE;
  x264_t* const encoder = x264_encoder_open(&settings);
  x264_picture_t picture;
  CHECK(encoder != nullptr && x264_picture_alloc(&picture, X264_CSP_I420, kSide, kSide) == 0);
  Random random(1);
  for (int i = 0; i < kSide * kSide * 3 / 2; ++i)
    picture.img.plane[0][i] = static_cast<std::uint8_t>(i + static_cast<int>(random() % 16));
  const auto work = [&] {
    x264_nal_t* units = nullptr;
    int count = 0;
    x264_picture_t encoded;
    ++picture.i_pts;
    for (int i = 0; i < kSide * kSide; i += 9) picture.img.plane[0][i] += 40;
    CHECK(x264_encoder_encode(encoder, &units, &count, &picture, &encoded) > 0);
  };
  expect_good_guesses("x264", work, 5);
}

}  // namespace
}  // namespace sigwalk::test
