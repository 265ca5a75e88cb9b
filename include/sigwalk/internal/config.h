// Build-time choices and compiler attributes.

#ifndef SIGWALK_INTERNAL_CONFIG_H_
#define SIGWALK_INTERNAL_CONFIG_H_

#if !defined(__linux__) || !defined(__LP64__)
#error "sigwalk needs 64-bit Linux"
#endif

// Code that may end up in a shared object must not use static TLS: there is
// only so much of it, and dlopen fails when it runs out.
#ifndef SIGWALK_STATIC_TLS
#if defined(__PIC__) && !defined(__PIE__)
#define SIGWALK_STATIC_TLS 0
#else
#define SIGWALK_STATIC_TLS 1
#endif
#endif

// The linker merges inline functions of one name, even from objects that were built with
// different releases. So code whose layout or meaning may change is in one of the next two
// inline namespaces, and a release that changes any of it raises the number in both.
#define SIGWALK_INTERNAL_REVISION v2

// For all that depends on the kind of TLS too.
#if SIGWALK_STATIC_TLS
#define SIGWALK_INTERNAL_TLS_KIND static_tls_v2
#else
#define SIGWALK_INTERNAL_TLS_KIND table_tls_v2
#endif

// A call to a function of default visibility goes through the PLT, and the
// lazy resolver behind it needs more stack than a whole walk. So all functions
// are hidden: internal ones by pragma, public ones by this attribute.
#define SIGWALK_INTERNAL_HIDDEN [[gnu::visibility("hidden")]]

// What the compiled library exports. All else in it is hidden. The tag puts the soname's number
// into each name, so that headers and a library of different sonames do not link.
#define SIGWALK_INTERNAL_EXPORT [[gnu::visibility("default"), gnu::abi_tag("sigwalk_abi_1")]]

// For a function that tells the library how long one of the caller's structs is. If it were not
// inlined, the linker might swap it for that of an object which was built with other headers.
#define SIGWALK_INTERNAL_SIZED [[gnu::visibility("hidden"), gnu::always_inline]]

// Exported variables are merged by the dynamic linker. The namespace's name
// carries the version of their layout: change one, and change the other.
#if defined(SIGWALK_SHARED_STATE) && SIGWALK_SHARED_STATE
#define SIGWALK_INTERNAL_STATE_SCOPE shared_state_v1
#define SIGWALK_INTERNAL_STATE [[gnu::visibility("default")]]
#else
#define SIGWALK_INTERNAL_STATE_SCOPE module_state
#define SIGWALK_INTERNAL_STATE SIGWALK_INTERNAL_HIDDEN
#endif

// -ftrivial-auto-var-init would fill a buffer by a lazily bound call to memset.
#if __has_attribute(uninitialized)
#define SIGWALK_INTERNAL_UNFILLED __attribute__((uninitialized))
#else
#define SIGWALK_INTERNAL_UNFILLED
#endif

#define SIGWALK_INTERNAL_LIKELY(condition) __builtin_expect(static_cast<bool>(condition), true)
#define SIGWALK_INTERNAL_UNLIKELY(condition) __builtin_expect(static_cast<bool>(condition), false)

#endif  // SIGWALK_INTERNAL_CONFIG_H_
