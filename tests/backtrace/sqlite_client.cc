// Allocates heavily in SQLite, for ROWS rows. With a second argument it then uses freed memory.

#include <sqlite3.h>

#include <cstring>
#include <string>

int main(int argc, char** argv) {
  sqlite3* database = nullptr;
  const std::string queries =
      "CREATE TABLE t(a, b); WITH RECURSIVE ids(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM ids"
      " WHERE i < " +
      std::string(argc > 1 ? argv[1] : "1") +
      ") INSERT INTO t SELECT i, hex(i * 7919 % 3001) FROM ids;"
      " SELECT b, sum(a) FROM t GROUP BY b ORDER BY 2;";
  sqlite3_open(":memory:", &database);
  const int status = sqlite3_exec(database, queries.c_str(), nullptr, nullptr, nullptr);
  sqlite3_close(database);
  if (argc < 3) return status;
  char* const text = sqlite3_mprintf("%s", argv[2]);
  sqlite3_free(text);
  return static_cast<int>(std::strlen(text));
}
