import jakarta.persistence.Entity;
import jakarta.persistence.Id;
import jakarta.persistence.Table;

@Entity
@Table(name = "aggregates")
public class Aggregate {
  @Id int id;
  String state;
}
