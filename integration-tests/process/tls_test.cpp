#include "certificates.hpp"
#include "job_test.hpp"

namespace tine::test {
namespace {

using testing::HasSubstr;

Words flags_of(const Authority::Issued& files) {
  return {"--tls-cert", files.certificate, "--tls-key", files.key, "--tls-ca", files.authority};
}

using SecureJob = JobTest;

TEST_F(SecureJob, AnswersOnlyClientsWithACertificateOfItsAuthority) {
  Authority authority;
  LiveJob job(word_count(input({"a b a"})) + flags_of(authority.issue()));
  const Words query{"counts", "a", "--after", "sentences:0@0", "--timeout", "2m"};
  const Words client = flags_of(authority.issue("DNS:client.invalid"));
  EXPECT_THAT(job.tine("query", query + client).out, HasSubstr(R"("values":[2])"));
  EXPECT_THAT(job.tine("describe", client).out, HasSubstr("word-count"));
  expect_failure(job.tine("rescale", client + Words{"--workers", "2"}), {"not a cluster"});

  expect_failure(job.tine("query", query), {job.address(), "requires TLS"});
  Authority other("other");
  Authority::Issued foreign = other.issue();
  expect_failure(job.tine("query", query + flags_of(foreign)), {"not trusted", "--tls-ca"});
  foreign.authority = authority.certificate();
  expect_failure(job.tine("query", query + flags_of(foreign)), {"refused the certificate"});

  // TLS for the server alone gets no further than the handshake.
  const Outcome anonymous = run({"/usr/bin/openssl", "s_client", "-quiet", "-connect",
                                 job.address(), "-CAfile", authority.certificate()});
  EXPECT_THAT(anonymous.err, HasSubstr("certificate required"));
}

TEST_F(SecureJob, FollowsItsFilesAndAnswersProbesWithNoCertificate) {
  namespace fs = std::filesystem;
  Authority first;
  Authority second("second");
  const Authority::Issued old_files = first.issue();
  const Authority::Issued new_files = second.issue();
  const Authority::Issued own{scratch / "cert", scratch / "key", scratch / "ca"};
  const auto install = [](const fs::path& from, const fs::path& to) {
    fs::copy_file(from, to, fs::copy_options::overwrite_existing);
  };
  append_file(scratch / "old", std::string(20, 'o'));
  append_file(scratch / "new", std::string(21, 'n'));
  install(old_files.certificate, own.certificate);
  install(old_files.key, own.key);
  install(old_files.authority, own.authority);
  install(scratch / "old", scratch / "token");
  LiveJob job(word_count(input({"a"})) + flags_of(own) +
              Words{"--token-file", scratch / "token", "--probes", "0"});
  const auto describe = [&](const Authority::Issued& files, const char* token) {
    return job.tine("describe", flags_of(files) + Words{"--token-file", scratch / token});
  };
  install(new_files.certificate, own.certificate);
  EXPECT_EQ(describe(old_files, "old").code, 0);
  job.await("what it held before stays in force");
  install(new_files.key, own.key);
  install(new_files.authority, own.authority);
  expect_failure(describe(old_files, "old"), {"not trusted"});
  EXPECT_EQ(describe(new_files, "old").code, 0);
  install(scratch / "new", scratch / "token");
  expect_failure(describe(new_files, "old"), {"token"});
  EXPECT_EQ(describe(new_files, "new").code, 0);

  const std::string url = "http://" + job.await("probes are answered on ");
  const auto fetch = [&](const char* path) {
    return run({"/usr/bin/curl", "-s", "--noproxy", "*", url + path}).out;
  };
  EXPECT_EQ(fetch("/readyz"), "ready\n");
  EXPECT_THAT(fetch("/metrics"), HasSubstr("only /healthz"));
}

TEST_F(SecureJob, AMistakeIsFoundBeforeAnythingIsWritten) {
  const Words missing = flags_of({scratch / "none.pem", "k", "a"});
  const Words job = word_count(input({"a"})) + Words{"--until-caught-up"};
  expect_failure(run(job + missing), {"--tls-cert", "none.pem", "No such file"}, 2);
  expect_failure(run(job + Words{"--workers", "2"}), {"need --cluster"}, 2);
  EXPECT_FALSE(std::filesystem::exists(data));

  LiveJob plain(word_count(input({"b"})));
  expect_failure(plain.tine("describe", missing), {"none.pem", "No such file"}, 2);
  Authority authority;
  expect_failure(plain.tine("describe", flags_of(authority.issue())), {"does not use TLS"});
  expect_failure(plain.tine("rescale", {}), {"--workers N"}, 2);
  expect_failure(plain.tine("rescale", {"--workers", "0"}), {"from 1"}, 2);
}

}  // namespace
}  // namespace tine::test
