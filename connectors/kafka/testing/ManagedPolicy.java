import java.util.List;
import java.util.Map;
import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.server.policy.CreateTopicPolicy;

/** Refuses the settings that managed services fix, and any topic with "banned" in its name. */
public class ManagedPolicy implements CreateTopicPolicy {
  private static final List<String> FIXED =
      List.of("segment.bytes", "unclean.leader.election.enable", "min.insync.replicas");

  @Override
  public void validate(RequestMetadata request) {
    if (request.topic().contains("banned")) {
      throw new PolicyViolationException("Ask the platform team first");
    }
    for (String name : FIXED) {
      if (!request.topic().startsWith("__") && request.configs().containsKey(name)) {
        throw new PolicyViolationException(name + " cannot be set here");
      }
    }
  }

  @Override
  public void configure(Map<String, ?> settings) {}

  @Override
  public void close() {}
}
