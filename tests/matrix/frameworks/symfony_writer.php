<?php
// Has Symfony Messenger make its table and write four messages: JSON, JSON for later, JSON for the queue of
// failures, and one in PHP's own serialization. Takes Doctrine's URL.

use Symfony\Component\Messenger\Bridge\Doctrine\Transport\Connection;
use Symfony\Component\Messenger\Bridge\Doctrine\Transport\DoctrineSender;
use Symfony\Component\Messenger\Envelope;
use Symfony\Component\Messenger\Stamp\BusNameStamp;
use Symfony\Component\Messenger\Stamp\DelayStamp;
use Symfony\Component\Messenger\Transport\Serialization\Serializer;

foreach (['Messenger', 'Messenger/Bridge/Doctrine', 'Serializer', 'PropertyAccess'] as $component) {
    require_once "Symfony/Component/$component/autoload.php";
}
require_once 'Doctrine/DBAL/autoload.php';

class Paid
{
    public function __construct(public int $n)
    {
    }
}

$database = Doctrine\DBAL\DriverManager::getConnection(['url' => $argv[1]]);
$queue = fn (string $name) => new Connection(['queue_name' => $name], $database);
$queue('events')->setup();
$json = new DoctrineSender($queue('events'), Serializer::create());
$json->send(new Envelope(new Paid(1), [new BusNameStamp('events')]));
$json->send(new Envelope(new Paid(2), [new DelayStamp(3_600_000)]));
(new DoctrineSender($queue('failed'), Serializer::create()))->send(new Envelope(new Paid(3)));
(new DoctrineSender($queue('events')))->send(new Envelope(new Paid(4)));
