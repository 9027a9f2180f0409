import com.rabbitmq.client.Channel;
import com.rabbitmq.client.Connection;
import com.rabbitmq.client.ConnectionFactory;
import com.rabbitmq.client.Envelope;
import com.rabbitmq.client.AMQP.BasicProperties;
import com.rabbitmq.client.DefaultConsumer;
import com.rabbitmq.client.MessageProperties;
import com.rabbitmq.client.Recoverable;
import com.rabbitmq.client.RecoveryListener;
import java.math.BigDecimal;
import java.util.Date;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;

/** RabbitMQ's own client: confirms, typed headers, a transaction, and recovery after the broker is restarted. */
public class JavaClient {
    public static void main(String[] arguments) throws Exception {
        ConnectionFactory factory = new ConnectionFactory();
        factory.setUri(arguments[0]);
        factory.setNetworkRecoveryInterval(100);
        try (Connection connection = factory.newConnection()) {
            BlockingQueue<String> events = new LinkedBlockingQueue<>();
            Channel channel = connection.createChannel();
            channel.exchangeDeclare("news", "topic", false);
            String own = channel.queueDeclare().getQueue();
            channel.queueBind(own, "news", "#");
            channel.basicConsume(own, true, new DefaultConsumer(channel) {
                @Override
                public void handleDelivery(String tag, Envelope envelope, BasicProperties properties, byte[] body) {
                    events.add(new String(body) + " " + properties.getHeaders().get("price"));
                }
            });
            ((Recoverable) connection).addRecoveryListener(new RecoveryListener() {
                public void handleRecoveryStarted(Recoverable recovering) {}

                public void handleRecovery(Recoverable recovered) {
                    events.add("recovered");
                }
            });

            Channel transactional = connection.createChannel();
            transactional.queueDeclare("kept", true, false, false, Map.of("x-queue-type", "quorum"));
            transactional.txSelect();
            transactional.basicPublish("", "kept", MessageProperties.PERSISTENT_BASIC, "committed".getBytes());
            transactional.txCommit();

            channel.confirmSelect();
            announce(channel, "before");
            System.out.println(events.take());
            System.out.println(events.take());
            announce(channel, "after");
            System.out.println(events.take());
            System.out.println(new String(channel.basicGet("kept", true).getBody()));
        }
    }

    private static void announce(Channel channel, String text) throws Exception {
        Map<String, Object> headers = Map.of("price", new BigDecimal("12.50"), "at", new Date(), "small", (short) 1);
        channel.basicPublish("news", "a.b", new BasicProperties.Builder().headers(headers).build(), text.getBytes());
        channel.waitForConfirmsOrDie();
    }
}
