package io.github.binlogd.spring;

import static org.springframework.util.StringUtils.hasLength;

import io.github.binlogd.BinlogException;
import io.nats.client.AuthHandler;
import io.nats.client.Nats;
import io.nats.client.Options;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.boot.ssl.SslBundles;
import org.springframework.util.StringUtils;

/** Turns {@code binlogd.nats.*} into the options of a connection. No error quotes a secret. */
final class NatsOptions {
  private static final String DEFAULT_URL = "nats://127.0.0.1:4222";
  private static final Pattern SERVER = Pattern.compile("(\\w+://)?([^@/#?\\s]*@)?[^@\\s]+");
  private static final String BAD_URL =
      "binlogd.nats.url must be one or more of nats://host:4222 or tls://host:4222, with commas"
          + " between them; give a password with punctuation as binlogd.nats.password";

  private NatsOptions() {}

  static Options of(BinlogdProperties.Nats nats, ObjectProvider<SslBundles> bundles) {
    // The timeout also bounds JetStream's requests, and 2 s is short for a JVM that is starting.
    // With the default interval of pings, a dead link would go unnoticed for six minutes.
    Options.Builder options =
        Options.builder()
            .maxReconnects(-1)
            .connectionTimeout(Duration.ofSeconds(10))
            .pingInterval(Duration.ofSeconds(10));
    setServers(options, hasLength(nats.url()) ? nats.url() : DEFAULT_URL);
    setLogin(options, nats);
    if (hasLength(nats.sslBundle())) {
      options.sslContext(bundles.getObject().getBundle(nats.sslBundle()).createSslContext());
    }
    return options.build();
  }

  /** Tells whether there are settings that only a connection of the starter's own could use. */
  static boolean hasLoginOrTls(BinlogdProperties.Nats nats) {
    return logins(nats) > 0 || hasLength(nats.password()) || hasLength(nats.sslBundle());
  }

  private static void setServers(Options.Builder options, String url) {
    String[] servers = url.strip().split("\\s*,\\s*", -1);
    if (!Stream.of(servers).allMatch(SERVER.asMatchPredicate())) {
      throw new BinlogException(BAD_URL);
    }
    try {
      options.servers(servers);
    } catch (IllegalArgumentException quotesTheUrl) {
      throw new BinlogException(BAD_URL);
    }
  }

  private static void setLogin(Options.Builder options, BinlogdProperties.Nats nats) {
    boolean inUrl = hasLength(nats.url()) && nats.url().contains("@");
    if (logins(nats) > (inUrl ? 0 : 1)) {
      throw new BinlogException(
          "binlogd.nats has several ways to log in; keep one of user, token, credentials-file,"
              + " nkey-file and the login in url");
    }
    if (hasLength(nats.user()) != hasLength(nats.password())) {
      throw new BinlogException("set both binlogd.nats.user and binlogd.nats.password, or neither");
    }
    if (hasLength(nats.user())) {
      options.userInfo(nats.user(), nats.password());
    }
    if (hasLength(nats.token())) {
      options.token(nats.token().toCharArray());
    }
    if (hasLength(nats.credentialsFile())) {
      String file = readable("credentials-file", nats.credentialsFile());
      options.authHandler(withSeed("credentials-file", Nats.credentials(file)));
    }
    if (hasLength(nats.nkeyFile())) {
      String file = readable("nkey-file", nats.nkeyFile());
      options.authHandler(withSeed("nkey-file", Nats.credentials(null, file)));
    }
  }

  private static long logins(BinlogdProperties.Nats nats) {
    return Stream.of(nats.user(), nats.token(), nats.credentialsFile(), nats.nkeyFile())
        .filter(StringUtils::hasLength)
        .count();
  }

  /** Does not quote the path, since it may be the file's content, given by mistake. */
  private static String readable(String setting, String path) {
    if (!Files.isReadable(Path.of(path))) {
      throw new BinlogException("binlogd.nats." + setting + " is not the path of a readable file");
    }
    return path;
  }

  private static AuthHandler withSeed(String setting, AuthHandler handler) {
    try {
      handler.getID();
      return handler;
    } catch (IllegalStateException mayQuoteTheFile) {
      throw new BinlogException(
          "the file of binlogd.nats.%s holds no nkey seed where one belongs, or is not in UTF-8 without a byte order mark"
              .formatted(setting));
    }
  }
}
