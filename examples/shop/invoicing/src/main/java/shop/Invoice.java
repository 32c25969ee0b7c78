package shop;

import jakarta.persistence.Entity;
import jakarta.persistence.Id;
import jakarta.persistence.Table;

@Entity
@Table(name = "invoices")
public class Invoice {
  @Id private long orderId;
  private int cents;

  protected Invoice() {}

  Invoice(long orderId, int cents) {
    this.orderId = orderId;
    this.cents = cents;
  }

  public long getOrderId() {
    return orderId;
  }

  public int getCents() {
    return cents;
  }
}
